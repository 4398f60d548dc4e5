SELECT r.id, r.patient_id, r.issued_on
FROM prescriptions r
WHERE r.medication_id NOT IN (SELECT id FROM medications WHERE controlled)
ORDER BY r.id DESC
LIMIT 100;
