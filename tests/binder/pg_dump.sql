
\restrict k3y

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

DROP POLICY IF EXISTS pol ON audit.orders;
ALTER TABLE IF EXISTS ONLY public.orders DROP CONSTRAINT IF EXISTS orders_customer_id_fkey;
DROP TRIGGER IF EXISTS tr ON public.orders;
CREATE OR REPLACE VIEW public.big AS
SELECT
    NULL::bigint AS id,
    NULL::character varying(40) AS "Name",
    NULL::numeric AS total,
    NULL::bigint AS count;
DROP INDEX IF EXISTS public.snap_id_idx;
DROP INDEX IF EXISTS public.o2;
DROP INDEX IF EXISTS public.o1;
DROP INDEX IF EXISTS public.c1;
ALTER TABLE IF EXISTS ONLY public.part1 DROP CONSTRAINT IF EXISTS part1_pkey;
ALTER TABLE IF EXISTS ONLY public.part DROP CONSTRAINT IF EXISTS part_pkey;
ALTER TABLE IF EXISTS ONLY public.orders DROP CONSTRAINT IF EXISTS orders_pkey;
ALTER TABLE IF EXISTS ONLY public.orders DROP CONSTRAINT IF EXISTS orders_during_excl;
ALTER TABLE IF EXISTS public.orders DROP CONSTRAINT IF EXISTS later;
ALTER TABLE IF EXISTS ONLY public.customer DROP CONSTRAINT IF EXISTS customer_pkey;
ALTER TABLE IF EXISTS ONLY public.customer DROP CONSTRAINT IF EXISTS customer_email_key;
ALTER TABLE IF EXISTS ONLY public.base DROP CONSTRAINT IF EXISTS base_pkey;
ALTER TABLE IF EXISTS public.customer ALTER COLUMN id DROP DEFAULT;
DROP SEQUENCE IF EXISTS public.sq;
DROP MATERIALIZED VIEW IF EXISTS public.snap;
DROP TABLE IF EXISTS public.part1;
DROP TABLE IF EXISTS public.part;
DROP TABLE IF EXISTS public.orders;
DROP SEQUENCE IF EXISTS public.customer_id_seq;
DROP TABLE IF EXISTS public.customer;
DROP TABLE IF EXISTS public.child;
DROP VIEW IF EXISTS public.big;
DROP TABLE IF EXISTS public.base;
DROP TABLE IF EXISTS audit.orders;
DROP FUNCTION IF EXISTS public.twice(integer);
DROP FUNCTION IF EXISTS public.trg();
DROP FUNCTION IF EXISTS public.rows_of(n integer);
DROP FUNCTION IF EXISTS public.atom(a integer);
DROP DOMAIN IF EXISTS public.pos;
DROP TYPE IF EXISTS public.mood;
DROP SCHEMA IF EXISTS audit;

CREATE SCHEMA audit;

ALTER SCHEMA audit OWNER TO isoplan;

CREATE TYPE public.mood AS ENUM (
    'a',
    'b'
);

ALTER TYPE public.mood OWNER TO isoplan;

CREATE DOMAIN public.pos AS integer
	CONSTRAINT pos_check CHECK ((VALUE > 0));

ALTER DOMAIN public.pos OWNER TO isoplan;

CREATE FUNCTION public.atom(a integer) RETURNS integer
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT 1;
 SELECT a AS a;
END;

ALTER FUNCTION public.atom(a integer) OWNER TO isoplan;

CREATE FUNCTION public.rows_of(n integer) RETURNS TABLE(a integer, b text)
    LANGUAGE sql
    AS $$select 1, null::text$$;

ALTER FUNCTION public.rows_of(n integer) OWNER TO isoplan;

CREATE FUNCTION public.trg() RETURNS trigger
    LANGUAGE plpgsql
    AS $$begin return new; end$$;

ALTER FUNCTION public.trg() OWNER TO isoplan;

CREATE FUNCTION public.twice(integer) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $_$select 2*$1;$_$;

ALTER FUNCTION public.twice(integer) OWNER TO isoplan;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE audit.orders (
    id integer,
    note text
);

ALTER TABLE audit.orders OWNER TO isoplan;

CREATE TABLE public.base (
    k integer NOT NULL
);

ALTER TABLE public.base OWNER TO isoplan;

CREATE VIEW public.big AS
SELECT
    NULL::bigint AS id,
    NULL::character varying(40) AS "Name",
    NULL::numeric AS total,
    NULL::bigint AS count;

ALTER TABLE public.big OWNER TO isoplan;

CREATE TABLE public.child (
    x integer
)
INHERITS (public.base);

ALTER TABLE public.child OWNER TO isoplan;

CREATE TABLE public.customer (
    id bigint NOT NULL,
    "Name" character varying(40) DEFAULT 'x'::character varying NOT NULL,
    email text,
    m public.mood,
    q public.pos,
    tags text[] DEFAULT '{}'::text[],
    doc jsonb,
    made timestamp with time zone DEFAULT now() NOT NULL,
    status character varying(5),
    code character(3),
    w text COLLATE pg_catalog."C",
    age integer,
    g integer GENERATED ALWAYS AS ((age * 2)) STORED,
    ip inet,
    span interval day to second,
    amount numeric,
    at time with time zone,
    CONSTRAINT customer_age_check CHECK (((age >= 0) AND (age <= 150))),
    CONSTRAINT customer_status_check CHECK (((status)::text = ANY ((ARRAY['new'::character varying, 'old'::character varying])::text[])))
);

ALTER TABLE public.customer OWNER TO isoplan;

CREATE SEQUENCE public.customer_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER TABLE public.customer_id_seq OWNER TO isoplan;

ALTER SEQUENCE public.customer_id_seq OWNED BY public.customer.id;

CREATE TABLE public.orders (
    id integer NOT NULL,
    customer_id bigint NOT NULL,
    total numeric(10,2),
    ref integer,
    during tsrange
);

ALTER TABLE public.orders OWNER TO isoplan;

COMMENT ON TABLE public.orders IS 'x; y';

ALTER TABLE public.orders ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.orders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.part (
    k integer NOT NULL,
    v integer
)
PARTITION BY RANGE (k);

ALTER TABLE public.part OWNER TO isoplan;

CREATE TABLE public.part1 (
    k integer NOT NULL,
    v integer
);

ALTER TABLE public.part1 OWNER TO isoplan;

CREATE MATERIALIZED VIEW public.snap AS
 SELECT big.id,
    big.total
   FROM public.big
  WITH NO DATA;

ALTER TABLE public.snap OWNER TO isoplan;

CREATE SEQUENCE public.sq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER TABLE public.sq OWNER TO isoplan;

ALTER TABLE ONLY public.part ATTACH PARTITION public.part1 FOR VALUES FROM (0) TO (10);

ALTER TABLE ONLY public.customer ALTER COLUMN id SET DEFAULT nextval('public.customer_id_seq'::regclass);

ALTER TABLE ONLY public.base
    ADD CONSTRAINT base_pkey PRIMARY KEY (k);

ALTER TABLE ONLY public.customer
    ADD CONSTRAINT customer_email_key UNIQUE (email);

ALTER TABLE ONLY public.customer
    ADD CONSTRAINT customer_pkey PRIMARY KEY (id);

ALTER TABLE public.orders
    ADD CONSTRAINT later CHECK ((total > (0)::numeric)) NOT VALID;

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_during_excl EXCLUDE USING gist (during WITH &&);

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.part
    ADD CONSTRAINT part_pkey PRIMARY KEY (k);

ALTER TABLE ONLY public.part1
    ADD CONSTRAINT part1_pkey PRIMARY KEY (k);

CREATE UNIQUE INDEX c1 ON public.customer USING btree (lower(email));

CREATE UNIQUE INDEX o1 ON public.orders USING btree (ref) WHERE (total > (0)::numeric);

CREATE UNIQUE INDEX o2 ON public.orders USING btree (customer_id, ref DESC);

CREATE UNIQUE INDEX snap_id_idx ON public.snap USING btree (id);

ALTER INDEX public.part_pkey ATTACH PARTITION public.part1_pkey;

CREATE OR REPLACE VIEW public.big AS
 SELECT c.id,
    c."Name",
    sum(o.total) AS total,
    count(*) AS count
   FROM (public.customer c
     LEFT JOIN public.orders o ON ((o.customer_id = c.id)))
  WHERE (((c.status)::text = ANY ((ARRAY['new'::character varying, 'old'::character varying])::text[])) AND (c.email ~~ 'a%'::text) AND (c.made > (now() - '1 day'::interval)) AND ((c.doc ->> 'k'::text) = 'v'::text) AND (NOT (EXISTS ( SELECT 1
           FROM audit.orders a
          WHERE (a.id = o.id)))))
  GROUP BY c.id;

CREATE TRIGGER tr BEFORE INSERT ON public.orders FOR EACH ROW EXECUTE FUNCTION public.trg();

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_customer_id_fkey FOREIGN KEY (customer_id) REFERENCES public.customer(id) ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED;

CREATE POLICY pol ON audit.orders USING (true);

GRANT CREATE ON SCHEMA audit TO PUBLIC;

ALTER DEFAULT PRIVILEGES FOR ROLE isoplan GRANT SELECT ON TABLES  TO PUBLIC;

\unrestrict k3y

