SELECT p.id, p.last_name, p.first_name,
       (SELECT count(*) FROM appointments a WHERE a.patient_id = p.id) AS visits,
       (SELECT sum(i.total) FROM invoices i WHERE i.patient_id = p.id) AS billed
FROM patients p
ORDER BY p.last_name, p.first_name, p.id
LIMIT 20;
