// The paired test of usbench/scoring/statistics.py. A browser test holds the two together.
const sum = values => values.reduce((total, value) => total + value, 0);

// The chance that Student's t lies beyond ±t, by the finite series for whole degrees of freedom.
function tails(t, freedom) {
  const angle = Math.atan(t / Math.sqrt(freedom)), odd = freedom % 2;
  let term = odd ? Math.cos(angle) : 1, series = 0;
  for (let power = odd; power <= freedom - 2; power += 2) {
    series += term;
    term *= Math.cos(angle) ** 2 * (power + 1) / (power + 2);
  }
  const inside = Math.sin(angle) * series;
  return Math.max(0, 1 - (odd ? (angle + inside) * 2 / Math.PI : inside));
}

// `groups` numbers each difference's group from 0. `reach` is the t at which an interval ends; one group has none.
function pairedTest(differences, {groups, reach}) {
  const mean = sum(differences) / differences.length, totals = [];
  if (reach == null) return {mean};
  differences.forEach((value, index) => totals[groups[index]] = (totals[groups[index]] ?? 0) + value - mean);
  const count = totals.length;
  const error = Math.sqrt(sum(totals.map(total => total ** 2)) * count / (count - 1)) / differences.length;
  return {mean, half: reach * error, p: error ? tails(Math.abs(mean) / error, count - 1) : Number(mean === 0)};
}

function addHolm(tests) {
  let highest = 0;
  tests.filter(test => test.p != null).sort((a, b) => a.p - b.p).forEach((test, place, tested) => {
    test.holm = highest = Math.min(1, Math.max(highest, test.p * (tested.length - place)));
  });
}
