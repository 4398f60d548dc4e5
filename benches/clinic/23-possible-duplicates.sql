SELECT p.id, q.id AS duplicate_id, q.last_name
FROM patients p
JOIN patients q ON q.id <> p.id AND q.birth_date <= p.birth_date
               AND (q.phone = p.phone OR (q.last_name = p.last_name AND q.first_name IS NOT DISTINCT FROM p.first_name))
WHERE p.home_clinic_id IN (2, 3)
ORDER BY p.id, q.id;
