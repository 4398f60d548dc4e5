SELECT d.id, d.full_name, u.waiting
FROM doctors d
JOIN (SELECT ordered_by_id, count(*) AS waiting FROM lab_results WHERE reviewed_at IS NULL GROUP BY ordered_by_id) u
  ON u.ordered_by_id = d.id
WHERE d.active
ORDER BY u.waiting DESC, d.id
LIMIT 10;
