SELECT days.day::date AS day,
       (SELECT count(*) FROM lab_results l
        WHERE l.collected_at >= days.day AND l.collected_at < days.day + interval '1 day') AS samples
FROM generate_series(timestamp '2025-06-01', timestamp '2025-06-14', interval '1 day') AS days(day)
ORDER BY days.day;
