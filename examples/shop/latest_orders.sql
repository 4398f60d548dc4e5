SELECT o.id, o.placed_on, count(i.product_id) AS items
FROM orders AS o
LEFT JOIN order_items AS i ON i.order_id = o.id
GROUP BY o.id
ORDER BY o.placed_on DESC, o.id DESC
LIMIT 10
