const loadedScores = new Map();

// Each entry's scores are a script of their own, since a page opened from a file may fetch nothing else.
function scoresOf({file}) {
  if (!loadedScores.has(file)) loadedScores.set(file, new Promise((resolve, reject) => {
    const script = html("script", {src: file, onload: () => resolve(script.scores), onerror() {
      loadedScores.delete(file);
      reject(new Error(`${file} could not be loaded. Keep the folder scores/ beside this page.`));
    }});
    document.head.append(script);
  }));
  return loadedScores.get(file);
}

function differences({board, metric, subset, a, b}, ours, theirs) {
  const mean = (scores, conditions, target) => sum(conditions.map(name => scores[name][metric.name][target])) / conditions.length;
  const tests = board.columns
    .filter((_, index) => a.cells[index] && b.cells[index])
    .map(({name, conditions}) => ({name, ...pairedTest(
      subset.targets.map(target => mean(ours, conditions, target) - mean(theirs, conditions, target)), subset)}));
  for (const primary of [true, false]) addHolm(tests.filter(test => (test.name === "overall") === primary));
  const sign = metric.better === "lower" ? -1 : 1;
  return tests.map(test => ({...test, better: test.holm < data.alpha ? (sign * test.mean > 0 ? a : b) : null}));
}

const showP = p => p == null ? BLANK : p < data.leastP ? `<${data.leastP}` : p.toFixed(4);

function showDifference({mean, half}, {decimals}) {
  const size = Math.abs(mean).toFixed(decimals);
  return (mean < 0 && Number(size) ? "-" : "+") + size + (half == null ? "" : ` ±${half.toFixed(decimals)}`);
}

function verdict(test, {a, b, metric, subset}) {
  const finding = test.better ? `${test.better.name} is better than ${(test.better === a ? b : a).name}`
    : `No clear difference between ${a.name} and ${b.name}`;
  const where = test.name === "overall" ? "overall" : `at ${test.name}`;
  const amount = `${showDifference(test, metric)} ${metric.unit}`.trim();
  return [html("b", {}, `${finding} ${where}.`),
    ` ${a.name} minus ${b.name} is ${amount} in ${metric.name} (${subset.sample}).`];
}

async function drawPair() {
  const shown = view, {a, b, metric, rows} = shown, names = rows.map(row => row.name);
  offer("a", names, a?.name);
  offer("b", names, b?.name);
  const say = (words, table = []) => {
    $("verdict").replaceChildren(...words);
    $("differences").replaceChildren(...table);
  };
  if (!b || a === b) return say(["It takes two different entries to compare."]);
  if (!metric.better) return say([`Neither a higher nor a lower ${metric.name} is better, so it has no verdict.`]);
  $("differences").ariaBusy = true;
  say(["Comparing…"], [...$("differences").children]);
  const scores = await Promise.all([a, b].map(scoresOf)).catch(error => error);
  if (pairKey(shown) !== pairKey(view)) return;
  $("differences").ariaBusy = false;
  if (scores instanceof Error) return say([scores.message]);
  const tests = differences(shown, ...scores);
  if (!tests.length) return say([`${a.name} and ${b.name} have no condition in common.`]);
  say(verdict(tests[0], shown), plainTable(
    ["condition", metricLabel(metric), "better", "p", "Holm's p"],
    tests.map(test => [test.name, showDifference(test, metric), test.better?.name ?? "neither", showP(test.p), showP(test.holm)])));
}

const pairKey = view => JSON.stringify([tableKey(view), view.a?.index, view.b?.index]);
