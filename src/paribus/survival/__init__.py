"""Censored follow-up: risk sets, pseudo-observations, Cox models and censoring weights.

The manual's page on times to an event defines the methods, and G and m. These are the finer rules. With over 20 levels
of the event, the competing causes count as one.

The jackknife
-------------

It takes one sort and linear passes. Times within a relative 1e-10 are tied. Pseudo-observations can lie outside the
outcome's range, and are never clipped.

- With sampling weights, what is left out of each row is the smallest weight. That is the exact jackknife when weights
  are equal or count repeated rows, and nears the infinitesimal one as they grow uneven.
- Rows, not clusters, are left out. Clusters enter through the variance, the folds and the resamples.
- If the last row has an event and the one before is censored, the estimate without the last row is undefined after that
  censoring. `pb.pseudo_observations` carries it forward flat. An analysis keeps the last drop, since the values would
  otherwise average to more than the Aalen-Johansen estimate.

Modelled censoring
------------------

The Cox model of censoring is fitted to follow-up cut at the horizon. Its baseline is the product-limit of Kalbfleisch
and Prentice, with events taken out of the risk set first. With m constant, the pseudo-observation is to first order the
jackknife of the normalised censoring-weighted mean. With no terms it averages to the Aalen-Johansen estimate by arm.

A formula's coefficients, per SD, have a normal prior of precision 0.1 plus a thousandth of the model's failures. It
keeps the fit finite with a handful of failures, or when a term fixes their order.

Without `censoring_model` the terms are learned for each horizon, with nothing random:

1. Each of the models (censoring, the cause, the competing causes) starts from the confounders' main effects, cut at 4
   SDs. They share a normal prior whose scale is estimated, so a few failures give a nearly flat model. The final fit
   doubles that scale, since models that are shrunk alike err alike.
2. A main effect or a new term gets a formula's wide prior if its score statistic exceeds 2 ln(candidates). Half of its
   variance is empirical, so one failure in a rare group cannot do that. Up to four are freed before each of up to six
   refits.
3. The candidates are curves and steps in a measurement's rank, products of two confounders (of the strongest 64), and
   any added term times one of those factors. Each may act in all arms or in one.
4. Every model also gets the terms that the others added, under its shared prior.

Hazards stay proportional within each arm, and a sharp interaction with no main effects is only approximated. Standard
errors, resamples and the jackknife take the chosen terms and priors as given.

`link`, for `gformula` with a formula, is `identity`, `logit` or `cloglog`. The last two keep the estimate in range.
They apply to the risk, or to the share of the horizon lost, and make the residuals orthogonal to every term, as
logistic regression does. R's `geese` uses least squares instead, which with few events can send an arm's risk to 0. The
two agree in large samples if the model is right.

`cox` fits `outcome_model` with Efron's ties in the baseline too, and averages exp(-cumulative hazard) over the
population. With competing events each cause has a model, and the causes share each fall in survival in proportion to
their hazards. The hazard ratio is conditional, and its SE is robust. Past 50 million rows times event times,
neighbouring times are pooled into at least 256 blocks, which keeps the cost linear. Predictions are interpolated in the
relative hazards where that is less work, which changes them only by rounding.
"""
