SELECT m.*
FROM medications m
WHERE EXISTS (SELECT 1 FROM prescriptions r WHERE r.medication_id = m.id AND r.issued_on >= '2023-06-01')
ORDER BY m.name, m.id;
