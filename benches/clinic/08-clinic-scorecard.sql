SELECT c.name,
       (SELECT count(*) FROM appointments a WHERE a.clinic_id = c.id AND a.status = 'completed') AS completed,
       (SELECT count(*) FROM appointments a WHERE a.clinic_id = c.id AND a.status = 'no_show') AS no_shows,
       (SELECT sum(a.duration_minutes) FROM appointments a WHERE a.clinic_id = c.id AND a.status = 'cancelled') AS lost_minutes
FROM clinics c
WHERE c.region = 'west'
ORDER BY c.name;
