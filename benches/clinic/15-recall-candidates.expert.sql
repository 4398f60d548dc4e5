SELECT p.id, p.last_name, p.phone
FROM patients p
WHERE p.archived_at IS NULL
  AND EXISTS (SELECT 1 FROM lab_results l WHERE l.patient_id = p.id AND l.reviewed_at IS NULL AND l.abnormal)
  AND NOT EXISTS (SELECT 1 FROM appointments a WHERE a.patient_id = p.id AND a.status = 'booked')
ORDER BY p.id;
