CREATE TABLE customers (
    id      integer     PRIMARY KEY,
    name    varchar(80) NOT NULL,
    country varchar(2)  NOT NULL
);

CREATE TABLE products (
    id       integer        PRIMARY KEY,
    title    varchar(120)   NOT NULL,
    category varchar(40)    NOT NULL,
    price    decimal(10, 2) NOT NULL
);

CREATE TABLE orders (
    id          integer PRIMARY KEY,
    customer_id integer REFERENCES customers (id), -- NULL for a guest
    placed_on   date    NOT NULL
);

CREATE TABLE order_items (
    order_id   integer NOT NULL REFERENCES orders (id),
    product_id integer NOT NULL REFERENCES products (id),
    quantity   integer NOT NULL CHECK (quantity > 0),
    PRIMARY KEY (order_id, product_id)
);

CREATE INDEX orders_placed ON orders (placed_on, id);
