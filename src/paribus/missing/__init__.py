"""What is done about missing values.

The manual's page on missing data has the strategies. These are the finer rules of imputation.

Each data set has a chain of its own. It starts by drawing each incomplete variable from those before it, and then draws
each from all the others in turn: the treatment, the outcome, the confounders, the auxiliary variables and any sampling
weight. A time to an event enters as each cause's indicator and Nelson-Aalen cumulative hazard. Where it is missing
those are placeholders, with a marker. A variable that is observed in under 20 such rows is drawn without them there.

- `linear`: Bayesian linear regression, whose draws may be fractions or out of range. One with up to ten repeated values
  counts as ordered, so only those are drawn. If discrete: logistic, multinomial or proportional-odds regression.
- `pmm`: One of the five rows whose fitted means are nearest to a mean from drawn parameters. Rows tied with it share
  its probability, by a Bayesian bootstrap. If discrete: the same.
- `cart`: A donor from the leaf of one tree (leaves of at least 5), by a Bayesian bootstrap. If discrete: the same.
  Unordered levels are told apart by halves, with a tree for each choice.
- `forest`: A donor from its leaf in one of ten trees on bootstrap samples, which try √p features at each node. If
  discrete: the same.

- Interactions are computed afresh from their parts for each draw, and never hold the variable being drawn. Two-way ones
  are among the treatment, the outcome and the confounders, and between the treatment and each auxiliary variable.
  Higher ones are among the confounders. They are the default only for a few categories, where they nearly saturate the
  model at little cost: products of several measurements would extrapolate. With any, each measured confounder also gets
  its square and cube. A model has at most 300 of all these, and three observed values for each term; past that it keeps
  those that matter most, with a note. Among over 25 main effects, the models for a confounder have at most 80.
- A confounder whose effect is curved cannot be imputed by regressing it on the outcome. If its square predicts the
  treatment or the outcome (t over 3), models with interactions draw ten candidates from the other covariates instead.
  That model is fitted to all n rows as they stand, so it runs up to five times in a pass if most are missing. A donor
  may be √n places from the nearest, or half a residual SD if that is less. They choose among those and the current
  value by the likelihood of the row's treatment and outcome, whose parameters are drawn from a normal approximation.
- In that likelihood a count is negative binomial, past a hurdle at 0 if it has 20 zeros and 20 values over 1. A
  person-time, each cause of an event and censoring have Cox models, with a baseline for each arm and for having had no,
  one or more of the other outcomes' events. With 20 on each side of the last horizon, each side has its own. An event
  that outcomes share counts once. These models' predictors are truncated at four SDs.
- Priors keep the models stable under separation and collinearity. Each coefficient's is normal, with SD 2.5 for a
  change of level or of two SDs, in log odds or residual SDs. With K interactions theirs is √(40 / K), if that is less.
  Parameters of discrete models are drawn from the normal approximation to their posterior. That would make rare levels
  too common, so with under 15 of the rarest for each term, or a vague coefficient, Hamiltonian moves draw them instead.
- Sampling weights are a predictor, with its interactions, and then weight the analysis.
- Trees weaken relations, here as in mice, and `forest` more so. When they impute the outcome or the treatment, the
  effect is pulled towards none, and all the way if an arm has few observed outcomes.

Clusters
--------

With `cluster`, or else a survey's `strata`, every imputer gets more predictors:

- An effect for each cluster, drawn from a linear model with random intercepts, whose SD has a half-Cauchy prior in
  residual SDs. For categories that model is of their indicators. An outcome also gets an effect for each arm of a
  cluster, since the treatment's may differ.
- The cluster's means of the other predictors, one for every four clusters and at most 30. Those of the treatment and
  the outcome come first.

A variable whose observed values agree within every cluster stays so. It is copied where a cluster has it, and otherwise
drawn once for the cluster, from a model of the clusters' means. That needs five clusters with a value.

Defaults and refusals
---------------------

`interactions` is 4 for three or more confounders that are all categories, with at most six indicators among them. A
variable with few missing values sits out some passes, by the rule that lowers `iterations`. An estimate with no
confidence interval gets 20 data sets.

A confounder that is blank throughout some group is not imputed. A group of under 8 people or 0.5% of the rows is passed
over, and so is one that could be blank by chance.

Under `pmm` and `linear`, a count and its person-time are imputed from donors unless they are discrete. Donors are
matched by a Poisson regression whose parameters are drawn with their sandwich variance. As predictors both are in logs,
after adding 1 if any is 0.

Under `jump_to_reference` a measurement is shifted, a count is scaled, and a binary outcome is flipped at random; any
`shift` is added afterwards.
"""
