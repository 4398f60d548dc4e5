-- About 700,000 rows. Low patient, doctor and medication ids are the busy ones.
-- The rows satisfy the foreign keys by construction, so their triggers are skipped (needs a superuser).
SET session_replication_role = replica;
SET TimeZone = 'UTC';
SELECT setseed(0.17);
INSERT INTO clinics
SELECT i, 'Clinic ' || i, (ARRAY['north', 'south', 'east', 'west', 'central'])[1 + i % 5], date '2005-01-01' + i * 120
FROM generate_series(1, 40) i;
INSERT INTO doctors
SELECT i, 1 + i % 40, 'Dr ' || initcap(translate(left(md5('d' || i), 8), '0123456789', 'ilmnoprstu')),
       (ARRAY['general', 'general', 'general', 'pediatrics', 'cardiology', 'dermatology', 'endocrinology'])[1 + i % 7],
       i % 13 <> 0
FROM generate_series(1, 600) i;
INSERT INTO patients
SELECT i, md5('p' || i)::uuid, 1 + d % 40, CASE WHEN random() < 0.85 THEN d END,
       initcap(translate(left(md5('f' || floor(random() * 900)), 6), '0123456789', 'ilmnoprstu')),
       initcap(translate(left(md5('l' || floor(random() ^ 2 * 9000)), 8), '0123456789', 'ilmnoprstu')),
       CASE WHEN i % 9 <> 0 THEN 'Patient' || i % 49000 || '@example.org' END,
       CASE WHEN i % 11 <> 0 THEN '+1555' || lpad((i % 46000)::text, 7, '0') END,
       date '1935-01-01' + floor(random() * 31000)::int,
       CASE WHEN r < 0.002 THEN '{latex,iodine}' WHEN r < 0.08 THEN '{penicillin}'
            WHEN r < 0.2 THEN '{pollen,nuts}' ELSE '{}' END::text[],
       timestamptz '2021-01-01' + i * interval '20 minutes',
       CASE WHEN random() < 0.04 THEN timestamptz '2025-06-01' + i * interval '1 minute' END
FROM (SELECT i, 1 + floor(random() ^ 1.5 * 600)::int AS d, random() AS r FROM generate_series(1, 50000) i) g;
INSERT INTO appointments
SELECT i, 1 + floor(random() ^ 1.7 * 50000), d, 1 + d % 40,
       CASE WHEN random() < 0.1 THEN 1 + floor(random() * 450) END,
       CASE WHEN s < 0.08 THEN 'cancelled' WHEN i > 172000 THEN 'booked' WHEN s < 0.12 THEN 'no_show' ELSE 'completed' END,
       timestamptz '2023-01-01' + i / 7 * interval '1 hour' + floor(random() * 4) * interval '15 minutes',
       15 * (1 + floor(random() ^ 2 * 4)), CASE WHEN random() < 0.7 THEN 'Visit note ' || repeat(md5('n' || i), 3) END
FROM (SELECT i, 1 + floor(random() ^ 1.5 * 590)::int AS d, random() AS s FROM generate_series(1, 180000) i) g;
INSERT INTO medications
SELECT i, 'RX' || lpad(i::text, 5, '0'), 'Medication ' || i, i % 25 = 0, round((0.1 + random() ^ 3 * 80)::numeric, 2)
FROM generate_series(1, 800) i;
INSERT INTO prescriptions
SELECT i, a.patient_id, CASE WHEN i % 10 <> 0 THEN a.id END, a.doctor_id, m, q, a.starts_at::date,
       CASE WHEN i % 6 <> 0 THEN a.starts_at::date + q END
FROM (SELECT i, greatest(1, i * 19 / 10 - floor(random() * 6)::int) AS appointment, 1 + floor(random() ^ 3 * 780) AS m,
             1 + floor(random() * 90)::int AS q FROM generate_series(1, 90000) i) g
JOIN appointments a ON a.id = g.appointment ORDER BY i;
INSERT INTO lab_results
SELECT i, 1 + floor(random() ^ 2 * 50000), 1 + floor(random() ^ 1.5 * 590),
       (ARRAY['GLU', 'HBA1C', 'LDL', 'HDL', 'TSH', 'CREAT', 'ALT', 'HGB', 'CRP', 'FERR', 'VITD', 'PSA'])[1 + floor(random() ^ 2 * 12)::int],
       CASE WHEN random() < 0.98 THEN round((random() * 200)::numeric, 3) END, random() < 0.12, t,
       CASE WHEN random() < 0.98 THEN t + interval '26 hours' END
FROM (SELECT i, timestamp '2023-01-01' + i * interval '11 minutes' AS t FROM generate_series(1, 130000) i) g;
INSERT INTO invoices
SELECT i, 'INV-' || lpad(i::text, 8, '0'), a.patient_id, CASE WHEN i % 20 <> 0 THEN a.id END, total, a.starts_at::date, voided
FROM (SELECT i, round((30 + random() ^ 3 * 1500)::numeric, 2) AS total, random() < 0.02 AS voided
      FROM generate_series(1, 80000) i) g
JOIN appointments a ON a.id = i * 43 / 20 ORDER BY i;
INSERT INTO payments
SELECT i, v.id, CASE WHEN r < 0.6 THEN 'card' WHEN r < 0.9 THEN 'insurance' ELSE 'cash' END,
       round(v.total / (1 + i % 2), 2), CASE WHEN r < 0.6 THEN md5('y' || i)::uuid END,
       v.issued_on + interval '1 day' + i % 20000 * interval '1 minute'
FROM (SELECT i, greatest(1, i * 8 / 7 - floor(random() * 3)::int) AS invoice, random() AS r FROM generate_series(1, 70000) i) g
JOIN invoices v ON v.id = g.invoice ORDER BY i;
INSERT INTO audit_events
SELECT i, CASE WHEN random() < 0.9 THEN 1 + floor(random() ^ 2 * 560) END,
       CASE WHEN random() < 0.95 THEN 1 + floor(random() ^ 2 * 50000) END,
       (ARRAY['chart.view', 'chart.edit', 'lab.view', 'rx.sign', 'chart.export'])[1 + floor(random() ^ 3 * 5)::int],
       jsonb_build_object('source', (ARRAY['web', 'mobile', 'api'])[1 + i % 3],
                          'device', jsonb_build_object('id', 'ws-' || floor(random() * 3000), 'managed', i % 17 <> 0)),
       timestamptz '2025-01-01' + i * interval '4 minutes'
FROM generate_series(1, 100000) i;
RESET session_replication_role;
VACUUM ANALYZE;
