-- Which responses pushed the policy hardest?
SELECT run, iteration, advantage, prompt, response
FROM advantages JOIN texts USING (episode_id)
WHERE split = 'train'
ORDER BY advantage DESC, episode_id
LIMIT 5;
