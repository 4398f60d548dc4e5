SELECT p.id, q.id AS duplicate_id, q.last_name
FROM patients p
JOIN patients q ON q.id <> p.id AND q.birth_date <= p.birth_date AND q.phone = p.phone
WHERE p.home_clinic_id IN (2, 3)
UNION
SELECT p.id, q.id, q.last_name
FROM patients p
JOIN patients q ON q.id <> p.id AND q.birth_date <= p.birth_date AND q.last_name = p.last_name AND q.first_name = p.first_name
WHERE p.home_clinic_id IN (2, 3)
ORDER BY 1, 2;
