SELECT c.name,
       count(*) FILTER (WHERE a.status = 'completed') AS completed,
       count(*) FILTER (WHERE a.status = 'no_show') AS no_shows,
       sum(a.duration_minutes) FILTER (WHERE a.status = 'cancelled') AS lost_minutes
FROM clinics c
LEFT JOIN appointments a ON a.clinic_id = c.id
WHERE c.region = 'west'
GROUP BY c.id
ORDER BY c.name;
