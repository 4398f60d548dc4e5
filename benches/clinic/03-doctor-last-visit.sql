SELECT d.id, d.full_name, v.starts_at, v.patient_id
FROM doctors d
LEFT JOIN (SELECT a.*, ROW_NUMBER() OVER (PARTITION BY a.doctor_id ORDER BY a.starts_at DESC, a.id DESC) AS rn
           FROM appointments a
           WHERE a.status = 'completed') v ON v.doctor_id = d.id AND v.rn = 1
WHERE d.specialty = 'cardiology'
ORDER BY d.id;
