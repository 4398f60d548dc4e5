SELECT a.id, a.starts_at, a.status, a.notes, p.first_name, p.last_name, d.full_name AS doctor, i.number AS invoice
FROM appointments a
INNER JOIN patients p ON p.id = a.patient_id
INNER JOIN doctors d ON d.id = a.doctor_id
LEFT JOIN invoices i ON i.appointment_id = a.id
ORDER BY a.starts_at DESC, a.id DESC
LIMIT 25 OFFSET 40000;
