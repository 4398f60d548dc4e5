SELECT p.id, p.first_name, p.last_name, p.birth_date
FROM patients p
LEFT JOIN invoices i ON i.patient_id = p.id
WHERE p.phone = '+15550012346' OR i.number = 'INV-00041234'
GROUP BY p.id
ORDER BY p.last_name, p.id;
