-- needs: signal_names

-- Words that say nothing about which figure is meant, and the usual spelling of some others.
CREATE OR REPLACE TEMP MACRO _usual_word(word) AS CASE
    WHEN word IN (
        '', 'mean', 'avg', 'average', 'train', 'training', 'trainer', 'rollout', 'rollouts', 'batch', 'charts',
        'metrics', 'stats', 'optim', 'data', 'env', 'all', 'agent', 'learner', 'rl', 'ppo', 'grpo', 'sac', 'dqn'
    ) THEN NULL
    WHEN word IN ('val', 'valid', 'validation', 'evaluation', 'test', 'dev', 'heldout') THEN 'eval'
    WHEN word IN ('rewards', 'rew', 'return', 'returns', 'ret') THEN 'reward'
    WHEN word IN ('ep', 'episodic') THEN 'episode'
    WHEN word IN ('resp', 'completion', 'completions', 'gen', 'generation', 'generated', 'output')
        THEN 'response'
    WHEN word IN ('len', 'lengths') THEN 'length'
    WHEN word IN ('frac', 'fraction', 'ratio', 'rate') THEN 'share'
    WHEN word IN ('moving', 'rolling', 'smooth', 'smoothed', 'ema') THEN 'running'
    WHEN word IN ('truncation', 'trunc') THEN 'truncated'
    WHEN word IN ('sec', 'secs', 's') THEN 'seconds'
    WHEN word IN ('divergence', 'div') THEN 'kl'
    WHEN word IN ('advantages', 'adv') THEN 'advantage'
    WHEN word IN ('gradient', 'grads') THEN 'grad'
    WHEN word = 'acc' THEN 'accuracy'
    WHEN word = 'actor' THEN 'policy'
    WHEN word = 'groups' THEN 'group'
    WHEN word = 'iter' THEN 'iteration'
    WHEN word = 'losses' THEN 'loss'
    WHEN word = 'reference' THEN 'ref'
    WHEN word = 'tokens' THEN 'token'
    ELSE word
END;

-- What a name says, whatever the order of its words: rollout/avgResponseLen and completion_length_mean say the same.
CREATE OR REPLACE TEMP MACRO _words_of(name) AS array_to_string(
    list_sort(list_distinct(list_transform(
        string_split(_plain_name(regexp_replace(name, '(\p{Ll})(\p{Lu})', '\1_\2', 'g')), '_'),
        lambda word: _usual_word(word)
    ))),
    ' '
);

-- For a trial that has none of a signal's listed names, the likeliest first. A name must have just these words, so any
-- further one, such as std, max, best or coef, rules it out.
CREATE OR REPLACE TEMP VIEW _signal_words AS
WITH listed(signal, phrases) AS (VALUES
    ('reward', [
        'reward', 'episode reward', 'total reward', 'total episode reward', 'group reward', 'score', 'episode score',
        'running reward', 'running episode reward', 'episode reward 100', 'reward 100', 'reward last 100',
        'reward 10', 'running score'
    ]),
    ('validation_reward', [
        'eval reward', 'eval episode reward', 'eval total reward', 'eval score', 'eval accuracy',
        'eval answer accuracy', 'eval greedy accuracy', 'eval pass 1', 'eval pass1', 'eval pass at 1',
        'eval exact match', 'eval success share', 'eval success', 'eval win share'
    ]),
    ('entropy', [
        'entropy', 'policy entropy', 'token entropy', 'per token entropy', 'response entropy',
        'response token entropy', 'action entropy', 'dist entropy'
    ]),
    ('kl', [
        'ref kl', 'kl to ref', 'kl policy base', 'kl', 'token kl', 'kl per token', 'policy kl', 'kl loss',
        'kl penalty', 'approx kl', 'policy approx kl', 'approxkl', 'kl sample v2', 'kl sample v1'
    ]),
    ('clip_fraction', ['clip share', 'clipfrac', 'policy clip share', 'policy clipfrac', 'pg clipfrac']),
    ('grad_norm', ['grad norm', 'gradnorm', 'policy grad norm', 'total grad norm', 'global grad norm']),
    ('loss', ['policy loss', 'policy grad loss', 'pg loss', 'pi loss', 'surrogate loss', 'loss', 'total loss', 'td loss']),
    ('value_loss', ['value loss', 'critic loss', 'vf loss', 'v loss', 'q loss', 'qf loss', 'q1 loss', 'qf1 loss']),
    ('explained_variance', ['explained variance', 'explained var', 'value explained variance']),
    ('length', [
        'response length', 'response token length', 'response token', 'token per response', 'token length',
        'episode length', 'length'
    ]),
    ('truncated_share', ['truncated share', 'response truncated share']),
    ('zero_advantage_share', [
        'zero advantage share', 'zero advantage group share', 'zero std share', 'zero std group share',
        'zero reward std share', 'zero variance share', 'zero variance group share', 'by group share mixed'
    ]),
    ('learning_rate', ['lr', 'learning share', 'policy lr', 'current lr']),
    ('step_s', ['step seconds', 'step time seconds', 'step summary seconds', 'iteration time', 'iteration seconds'])
),
phrases AS (
    -- These priorities come after those of all listed names.
    SELECT signal, unnest(phrases) AS phrase, 1000 + unnest(range(len(phrases))) AS priority FROM listed
)
-- Tinker logs the share of groups whose rewards differ, which is one minus the signal.
SELECT signal, array_to_string(list_sort(string_split(phrase, ' ')), ' ') AS words, priority,
    phrase = 'by group share mixed' AS is_complement
FROM phrases;
