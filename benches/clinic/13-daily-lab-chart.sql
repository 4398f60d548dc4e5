SELECT days.day::date AS day, count(l.id) AS samples
FROM generate_series(timestamp '2025-06-01', timestamp '2025-06-14', interval '1 day') AS days(day)
LEFT JOIN lab_results l ON to_char(l.collected_at, 'YYYY-MM-DD') = to_char(days.day, 'YYYY-MM-DD')
                       AND l.collected_at >= '2023-01-01'
GROUP BY days.day
ORDER BY days.day;
