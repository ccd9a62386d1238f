// A dashboard's variables, transformations, field settings and links, as Grafana works them out.

const { lastValueFrom } = require("rxjs");
const { data, scenes, runtime } = require("./libraries.cjs");

const opened = [];

/** Answers the two kinds of variable query, by the routes that Grafana's Prometheus plugin uses. */
function variableSource(address, scene) {
  const get = async (route, parameters) => {
    const reply = await (await fetch(`${address}/api/v1/${route}?${new URLSearchParams(parameters)}`)).json();
    if (reply.error) throw new Error(reply.error);
    return reply.data;
  };
  return {
    async metricFindQuery(template) {
      const query = scenes.sceneGraph.interpolate(scene, template);
      const [, match, label] = query.match(/^label_values\((.+),\s*(.+)\)$/) ?? [];
      if (label) return (await get(`label/${label}/values`, { "match[]": match })).map((text) => ({ text }));
      const { result } = await get("query", { query: query.match(/^query_result\((.+)\)$/)[1] });
      return [{ text: result[1] }];
    },
  };
}

function variable({ type, name, query, current, multi, ...more }) {
  // A data source variable's query is a type, which is also the provisioned data source's uid.
  if (type !== "query") return new scenes.TextBoxVariable({ name, value: query });
  return new scenes.QueryVariable({ name, query, isMulti: multi, defaultToAll: more.includeAll, ...current, ...more });
}

/** Opens a dashboard with URL parameters. Without `prometheus`, variables keep what they were given. */
exports.open = async ({ dashboard, parameters, prometheus }) => {
  const variables = dashboard.templating.list.map(variable);
  const scene = new scenes.EmbeddedScene({
    $timeRange: new scenes.SceneTimeRange(dashboard.time),
    $variables: new scenes.SceneVariableSet({ variables }),
    body: new scenes.SceneCanvasText({ text: "" }),
  });
  scenes.sceneUtils.syncStateFromSearchParams(scene, new URLSearchParams(parameters));
  runtime.source = variableSource(prometheus, scene);
  const options = {};
  for (const each of variables.filter((each) => prometheus && each.state.type === "query")) {
    await lastValueFrom(each.validateAndUpdate());
    options[each.state.name] = each.state.options.map((option) => option.value);
  }
  const filled = (_, value) => (typeof value === "string" ? scenes.sceneGraph.interpolate(scene, value) : value);
  const targets = dashboard.panels.map((panel) => JSON.parse(JSON.stringify(panel.targets), filled));
  return { scene: opened.push(scene) - 1, options, targets };
};

/** The frames that a panel would draw, with each cell's text and links. */
exports.show = async ({ scene, panel, frames }) => {
  // Grafana itself skips a transformation or a unit that it does not know.
  panel.transformations.forEach(({ id }) => data.standardTransformersRegistry.get(id));
  const number = (value) => (value === "NaN" ? NaN : value);
  const given = frames.map(({ fields, ...frame }) =>
    data.createDataFrame({ ...frame, fields: fields.map((field) => ({ ...field, values: field.values.map(number) })) }),
  );
  const shown = data.applyFieldOverrides({
    data: await lastValueFrom(data.transformDataFrame(panel.transformations, given)),
    fieldConfig: panel.fieldConfig,
    replaceVariables: (...given) => scenes.sceneGraph.interpolate(opened[scene], ...given),
    theme: data.createTheme(),
    timeZone: "utc",
  });
  return shown.map((frame) =>
    frame.fields.map((field) => {
      const { unit, custom } = field.config;
      if (unit && !data.getValueFormatterIndex()[unit]) throw new Error(`unknown unit ${unit}`);
      return {
        name: field.name,
        title: data.getFieldDisplayName(field, frame, [frame]),
        hidden: Boolean(custom?.hideFrom?.viz),
        values: field.values,
        texts: field.values.map((value) => data.formattedValueToString(field.display(value))),
        links: field.values.map((_, valueRowIndex) => field.getLinks({ valueRowIndex }).map((link) => link.href)),
      };
    }),
  );
};
