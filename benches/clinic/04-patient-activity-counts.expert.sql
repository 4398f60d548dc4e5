SELECT t.id, t.last_name, t.visit_count,
       (SELECT count(*) FROM prescriptions r WHERE r.patient_id = t.id) AS prescription_count,
       (SELECT max(i.issued_on) FROM invoices i WHERE i.patient_id = t.id) AS last_billed_on
FROM (SELECT p.id, p.last_name, (SELECT count(*) FROM appointments a WHERE a.patient_id = p.id) AS visit_count
      FROM patients p
      WHERE p.home_clinic_id = 7 AND p.archived_at IS NULL
      ORDER BY 3 DESC, p.id
      LIMIT 50) t
ORDER BY t.visit_count DESC, t.id;
