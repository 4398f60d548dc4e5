WITH week AS MATERIALIZED (
    SELECT id, patient_id, starts_at FROM appointments
    WHERE doctor_id = 3 AND starts_at >= '2025-09-01 00:00+00' AND starts_at < '2025-09-08 00:00+00'
)
SELECT w.id, w.starts_at,
       (SELECT count(*) FROM week x WHERE x.starts_at <= w.starts_at) AS position,
       EXISTS (SELECT 1 FROM prescriptions r WHERE r.patient_id = w.patient_id AND r.ends_on IS NULL) AS on_repeat_medication
FROM week w
ORDER BY w.starts_at, w.id;
