SELECT d.id, d.full_name, v.starts_at, v.patient_id
FROM doctors d
LEFT JOIN LATERAL (SELECT a.starts_at, a.patient_id
                   FROM appointments a
                   WHERE a.doctor_id = d.id AND a.status = 'completed'
                   ORDER BY a.starts_at DESC, a.id DESC
                   LIMIT 1) v ON true
WHERE d.specialty = 'cardiology'
ORDER BY d.id;
