// The scores that follow the controls. They mirror landwater.scoring, under its JSON keys.

const COAST = 2; // An index into PLACES in report.py.

/** Returns a function of a point: 1 for Land, 0 for Water, a half for tied votes. */
function saysLand({ readout, columns }, threshold) {
  const cut = Math.log(threshold / (1 - threshold));
  if (readout === "logits") return (i) => Number(columns.log_odds[i] > cut);
  const p = columns.p_land;
  return (i) => (readout === "votes" && p[i] === threshold ? 0.5 : Number(p[i] > threshold));
}

function mean(points, value, weight = () => 1) {
  let sum = 0;
  let total = 0;
  for (const i of points) {
    sum += weight(i) * value(i);
    total += weight(i);
  }
  return sum / total;
}

/** Ties count half. NaN if the points are of one class. */
function weightedAuc(points, { log_odds, land, weight }) {
  const tied = new Map();
  for (const i of points) {
    if (!tied.has(log_odds[i])) tied.set(log_odds[i], [0, 0]);
    tied.get(log_odds[i])[land[i]] += weight[i];
  }
  let pairs = 0;
  let allWater = 0;
  let allLand = 0;
  for (const level of Float64Array.from(tied.keys()).sort()) {
    const [water, landHere] = tied.get(level);
    pairs += landHere * (allWater + water / 2);
    allWater += water;
    allLand += landHere;
  }
  return pairs / (allWater * allLand);
}

function landScores(run, points, places, threshold) {
  const { land, weight } = run.columns;
  const says = saysLand(run, threshold);
  const wrong = (i) => Math.abs(says(i) - land[i]);
  const byArea = (i) => weight[i];
  const wrongAt = (isCoast) =>
    run.lattice ? mean(points.filter((i) => (places[i] === COAST) === isCoast), wrong) : NaN;
  return {
    auc_weighted: weightedAuc(points, run.columns),
    accuracy_weighted: 1 - mean(points, wrong, byArea),
    floor_weighted: 1 - mean(points, (i) => land[i], byArea),
    accuracy: 1 - mean(points, wrong),
    says_land: mean(points, says),
    "errors.coast.rate": wrongAt(true),
    "errors.interior.rate": wrongAt(false),
    points: points.length,
  };
}

function heightScores(run, points) {
  const { elevation_m, truth_m, weight } = run.columns;
  const miss = (i) => Math.abs(elevation_m[i] - truth_m[i]);
  const level = mean(points, (i) => truth_m[i]);
  const floor = mean(points, (i) => Math.abs(truth_m[i] - level));
  return {
    skill: 1 - mean(points, miss) / floor,
    mae_m: mean(points, miss),
    mae_mean_m: floor,
    mae_weighted_m: mean(points, miss, (i) => weight[i]),
    bias_m: mean(points, (i) => elevation_m[i] - truth_m[i]),
    points: points.length,
  };
}
