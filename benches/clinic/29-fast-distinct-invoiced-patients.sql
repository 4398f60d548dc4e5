SELECT DISTINCT patient_id FROM invoices WHERE issued_on >= '2025-10-01' ORDER BY patient_id;
