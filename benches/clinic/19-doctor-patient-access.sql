SELECT count(*) AS visible_patients
FROM patients p
WHERE p.archived_at IS NULL
  AND (EXISTS (SELECT 1 FROM appointments a WHERE a.patient_id = p.id AND a.doctor_id = 318)
       OR EXISTS (SELECT 1 FROM lab_results l WHERE l.patient_id = p.id AND l.ordered_by_id = 318 AND l.reviewed_at IS NULL)
       OR lower(COALESCE(p.email, '')) = 'patient4321@example.org');
