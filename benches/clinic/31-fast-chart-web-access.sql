SELECT e.id, e.action, e.occurred_at
FROM audit_events e
WHERE e.patient_id = 14 AND e.details -> 'source' = '"web"'::jsonb
ORDER BY e.occurred_at DESC, e.id DESC
LIMIT 10;
