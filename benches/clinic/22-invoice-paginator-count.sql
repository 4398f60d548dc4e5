SELECT count(*) AS count_1
FROM (SELECT DISTINCT invoices.id AS invoices_id, invoices.number AS invoices_number, invoices.total AS invoices_total,
             patients.last_name AS patients_last_name
      FROM invoices
      JOIN patients ON patients.id = invoices.patient_id
      LEFT OUTER JOIN payments ON invoices.id = payments.invoice_id
      WHERE invoices.voided = false
      ORDER BY invoices.number DESC) AS anon_1;
