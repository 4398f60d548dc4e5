SELECT r.medication_id, r.id, r.patient_id, r.issued_on
FROM medications m
CROSS JOIN LATERAL (SELECT x.issued_on FROM prescriptions x WHERE x.medication_id = m.id ORDER BY x.issued_on DESC LIMIT 1) latest
JOIN prescriptions r ON r.medication_id = m.id AND r.issued_on = latest.issued_on
WHERE m.controlled
ORDER BY r.medication_id, r.id;
