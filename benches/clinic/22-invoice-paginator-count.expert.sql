SELECT count(*) AS count_1 FROM invoices WHERE NOT voided;
