SELECT p.id, p.first_name, p.last_name, p.birth_date
FROM patients p
WHERE p.id IN (SELECT id FROM patients WHERE phone = '+15550012346'
               UNION ALL
               SELECT patient_id FROM invoices WHERE number = 'INV-00041234')
ORDER BY p.last_name, p.id;
