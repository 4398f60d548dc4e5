-- Who in Norway ordered the most items in 2025? Nothing here needs `products`.
SELECT c.name, sum(i.quantity) AS items
FROM order_items AS i
JOIN products AS p ON p.id = i.product_id
JOIN orders AS o ON o.id = i.order_id
LEFT JOIN customers AS c ON c.id = o.customer_id
WHERE c.country = 'NO' AND o.placed_on >= DATE '2025-01-01'
GROUP BY c.id, c.name
ORDER BY items DESC, c.id
LIMIT 10;
