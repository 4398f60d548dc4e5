SELECT count(*) AS visible_patients
FROM patients p
WHERE p.archived_at IS NULL
  AND p.id IN (SELECT patient_id FROM appointments WHERE doctor_id = 318
               UNION ALL
               SELECT patient_id FROM lab_results WHERE ordered_by_id = 318 AND reviewed_at IS NULL
               UNION ALL
               SELECT id FROM patients WHERE lower(email) = 'patient4321@example.org');
