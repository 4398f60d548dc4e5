-- Not the same as idle_not_exists.sql: one guest's order empties the result.
SELECT name
FROM customers
WHERE id NOT IN (SELECT customer_id FROM orders);
