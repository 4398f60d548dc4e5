SELECT a.id, a.patient_id, a.starts_at
FROM appointments a
WHERE a.doctor_id = 212 AND a.status = 'completed'
  AND NOT EXISTS (SELECT 1 FROM invoices i WHERE i.appointment_id = a.id AND NOT i.voided)
  AND NOT EXISTS (SELECT 1 FROM prescriptions r WHERE r.appointment_id = a.id)
ORDER BY a.starts_at, a.id;
