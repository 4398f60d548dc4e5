SELECT p.id, p.last_name, p.phone
FROM patients p
WHERE p.archived_at IS NULL
  AND (SELECT COUNT(*) FROM lab_results l WHERE l.patient_id = p.id AND l.reviewed_at IS NULL AND l.abnormal) > 0
  AND (SELECT COUNT(*) FROM appointments a WHERE a.patient_id = p.id AND a.status = 'booked') = 0
ORDER BY p.id;
