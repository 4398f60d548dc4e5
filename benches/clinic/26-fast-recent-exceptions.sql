SELECT a.id, a.starts_at, a.status
FROM appointments a
JOIN doctors d ON d.id = a.doctor_id
WHERE a.status = 'cancelled' OR d.specialty = 'general'
ORDER BY a.starts_at DESC, a.id DESC
LIMIT 20;
