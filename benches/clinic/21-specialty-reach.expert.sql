SELECT c.region, d.specialty, count(*) AS doctors, sum(a.visits)::bigint AS visits, sum(a.minutes)::bigint AS minutes
FROM (SELECT doctor_id, count(*) AS visits, sum(duration_minutes) AS minutes FROM appointments GROUP BY doctor_id) a
JOIN doctors d ON d.id = a.doctor_id
JOIN clinics c ON c.id = d.clinic_id
GROUP BY c.region, d.specialty
ORDER BY c.region, d.specialty;
