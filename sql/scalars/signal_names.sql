-- A name as it is compared: in lower case, with one underscore for whatever parts its words. Loggers rewrite those:
-- mean@1 is mean_1 in tensorboardX, and Ray puts ray/tune/ before every name.
CREATE OR REPLACE TEMP MACRO _plain_name(name) AS
    regexp_replace(regexp_replace(lower(name), '^ray/tune/', ''), '[^\pL\pN*]+', '_', 'g');

-- The same without its section: train/reward and charts/reward are spellings of reward.
CREATE OR REPLACE TEMP MACRO _unsectioned(plain) AS
    regexp_replace(plain, '^(train|training|charts|rollout|rollouts|losses|metrics|stats|optim|data)_', '');

-- Of a signal's names, the first that a trial has counts. A signal's own name comes before them all, so that asking
-- for a name that was logged never gives another.
CREATE OR REPLACE TEMP VIEW signal_names AS
WITH listed(signal, names) AS (VALUES
    ('reward', [
        'critic/score/mean', 'critic/rewards/mean', 'rollout/ep_rew_mean', 'charts/episodic_return',
        'env_runners/episode_return_mean', 'env_runners/episode_reward_mean', 'episode_return_mean',
        'episode_reward_mean', 'AverageEpRet', 'episode/score', 'env/all/reward/total', 'objective/scores',
        'ppo/mean_scores', 'env/reward_mean', 'Environment/Cumulative Reward', 'reward_mean', 'mean_reward',
        'reward_avg', 'avg_reward', 'average_reward', 'rewards_mean', 'mean_rewards', 'avg_rewards', 'ep_rew_mean',
        'mean_episode_reward', 'avg_episode_reward', 'average_episode_reward', 'mean_episode_return', 'mean_return',
        'return_mean', 'avg_return', 'return_avg', 'average_return', 'episodic_return', 'episodic_reward',
        'episode_return', 'episode_returns', 'episode_reward', 'episode_rewards', 'ep_return', 'ep_reward', 'ep_rew',
        'ep_r', 'ep_ret',
        'total_reward', 'reward_total', 'rewards', 'return', 'returns', 'mean_score', 'avg_score', 'score',
        'step_rewards', 'step_rewards_*', 'rewards/step'
    ]),
    ('validation_reward', [
        'val-core/*/mean@*', 'val/test_score/*', 'eval/mean_reward', 'eval/reward', 'eval/eval_*_pass1',
        'validation/accuracy', 'evaluation/env_runners/episode_return_mean', 'evaluation/episode_return_mean',
        'evaluation/episode_reward_mean', 'AverageTestEpRet', 'test/env/all/reward/total', 'eval_episode/score',
        'eval/episodic_return', 'eval/reward_mean', 'eval/avg_reward', 'eval/episode_reward', 'eval/episode_return',
        'eval/mean_return', 'eval/return', 'eval/score', 'val/reward', 'val/mean_reward', 'test/reward',
        'test/mean_reward', 'evaluate_reward', 'evaluation/reward'
    ]),
    ('entropy', [
        'actor/entropy', 'actor/entropy_loss', 'train/entropy_loss', 'approx_entropy', 'learners/*/entropy',
        'info/learner/*entropy', 'Loss/entropy', 'policy/entropy_avg', 'policy/entropy', 'policy_entropy',
        'mean_entropy', 'entropy_mean'
    ]),
    ('kl', [
        'actor/kl_loss', 'actor/reward_kl_penalty', 'kl_penalty', 'objective/kl', 'actor/ppo_kl', 'ppo_kl',
        'approx_kl', 'policy/approxkl_avg', 'learners/*/mean_kl_loss', 'info/learner/kl', 'info/learner/*/kl',
        'kl_divergence', 'kl_div', 'mean_kl', 'kl_mean'
    ]),
    ('clip_fraction', [
        'actor/pg_clipfrac', 'clip_ratio/region_mean', 'clip_ratio', 'ppo_clip_ratio', 'clipfrac', 'clip_frac',
        'policy/clipfrac_avg'
    ]),
    ('grad_norm', ['actor/grad_norm', 'info/learner/*grad_gnorm', 'gradient_norm']),
    ('loss', [
        'actor/pg_loss', 'train/policy_gradient_loss', 'policy_loss', 'learners/*/policy_loss',
        'info/learner/*policy_loss', 'Loss/surrogate', 'loss/policy_avg', 'LossPi', 'pg_loss', 'actor_loss',
        'train/loss', 'td_loss', 'total_loss'
    ]),
    ('value_loss', [
        'critic/vf_loss', 'critic_loss', 'learners/*/vf_loss', 'info/learner/*vf_loss', 'Loss/value',
        'Loss/value_function', 'loss/value_avg', 'LossV', 'vf_loss', 'qf_loss'
    ]),
    ('explained_variance', [
        'critic/vf_explained_var', 'critic/explained_var', 'learners/*/vf_explained_var',
        'info/learner/*vf_explained_var', 'explained_var'
    ]),
    ('length', [
        'response_length/mean', 'completions/mean_length', 'completion_length', 'response_length',
        'mean_gen_tokens_per_sample', 'rollout/ep_len_mean', 'charts/episodic_length', 'env_runners/episode_len_mean',
        'episode_len_mean', 'mean_episode_length', 'EpLen', 'episode/length', 'env/all/ac_tokens_per_turn',
        'ep_length', 'mean_length', 'avg_length'
    ]),
    ('truncated_share', [
        'response_length/clip_ratio', 'completions/clipped_ratio', 'rollout/truncated_rate', 'truncation_rate'
    ]),
    ('zero_advantage_share', ['frac_reward_zero_std']),
    ('learning_rate', ['actor/lr', 'lr', 'Loss/learning_rate', 'learners/*/cur_lr', 'info/learner/*cur_lr']),
    ('step_s', [
        'timing_s/step', 'perf/time_per_step', 'timing/all', 'step_time', 'timing/train/total_step_time',
        'time_this_iter_s', 'time/total'
    ])
),
built_in AS (
    SELECT signal, unnest([signal] || names) AS name, unnest(range(1, len(names) + 2)) AS priority FROM listed
),
given AS (
    SELECT run.run, unnest(map_keys(run.signals)) AS signal, unnest(map_values(run.signals)) AS name
    FROM unnest(from_json(
        getvariable('_manifest') -> 'runs', '[{"run": "VARCHAR", "signals": "MAP(VARCHAR, VARCHAR)"}]'
    )) AS _(run)
)
SELECT signal, regexp_replace(name, '^-', '') AS name, 0 AS priority, name LIKE '-%' AS negated,
    NULL AS unless_beside, run
FROM given
UNION ALL
-- SB3 logs minus the entropy. OpenRLHF logs the entropy itself under the same name.
SELECT signal, name, priority, name = 'train/entropy_loss', if(name = 'train/entropy_loss', 'train/actor_lr', NULL), NULL
FROM built_in;

COMMENT ON VIEW signal_names IS 'The logged names that stand for each signal: the built-in ones, and those given with --signal.';
COMMENT ON COLUMN signal_names.signal IS 'The signal.';
COMMENT ON COLUMN signal_names.name IS 'A logged name, in which * is any text. Letter case, the marks between words, and a section such as train/ before it do not matter.';
COMMENT ON COLUMN signal_names.priority IS 'Of the names that a trial has, the one with the lowest counts. 0 for a name given with --signal.';
COMMENT ON COLUMN signal_names.negated IS 'The signal is minus the logged value.';
COMMENT ON COLUMN signal_names.unless_beside IS 'It is not negated in a trial that also logs this name. NULL if there is no exception.';
COMMENT ON COLUMN signal_names.run IS 'The run that it was given for. NULL for a built-in name.';
