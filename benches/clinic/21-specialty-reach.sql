SELECT c.region, d.specialty, count(DISTINCT d.id) AS doctors, count(*) AS visits, sum(a.duration_minutes) AS minutes
FROM appointments a
JOIN doctors d ON d.id = a.doctor_id
JOIN clinics c ON c.id = d.clinic_id
GROUP BY c.region, d.specialty
ORDER BY c.region, d.specialty;
