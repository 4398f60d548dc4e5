SELECT a.id, a.patient_id, a.doctor_id, a.starts_at, a.status
FROM appointments AS a
WHERE (a.starts_at, a.id) > (TIMESTAMPTZ '2025-08-14 09:30:00+00', 160674)
ORDER BY a.starts_at, a.id
LIMIT 200;
