SELECT a.id, a.patient_id, a.starts_at
FROM appointments a
WHERE a.doctor_id = 212 AND a.status = 'completed'
  AND a.id NOT IN (SELECT i.appointment_id FROM invoices i WHERE i.appointment_id IS NOT NULL AND NOT i.voided)
  AND a.id NOT IN (SELECT r.appointment_id FROM prescriptions r WHERE r.appointment_id IS NOT NULL)
ORDER BY a.starts_at, a.id;
