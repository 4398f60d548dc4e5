SELECT e.id, e.action, e.occurred_at, d.full_name
FROM audit_events e
LEFT JOIN doctors d ON d.id = e.doctor_id
WHERE e.details @> '{"device": {"id": "ws-1207"}}'
ORDER BY e.id;
