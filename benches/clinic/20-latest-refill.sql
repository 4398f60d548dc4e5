SELECT r.medication_id, r.id, r.patient_id, r.issued_on
FROM prescriptions r
JOIN medications m ON m.id = r.medication_id
LEFT JOIN prescriptions newer ON newer.medication_id = r.medication_id AND newer.issued_on > r.issued_on
WHERE m.controlled AND newer.id IS NULL
ORDER BY r.medication_id, r.id;
