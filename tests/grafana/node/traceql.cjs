const { parser } = require("@grafana/lezer-traceql");

/** Where a query does not parse, and the attributes and strings that it holds. */
exports.traceql = ({ query }) => {
  const found = { errors: [], attributes: [], strings: [] };
  parser.parse(query).iterate({
    enter({ type, from, to }) {
      if (type.isError) found.errors.push(query.slice(from));
      if (type.name === "AttributeField") found.attributes.push(query.slice(from, to));
      if (type.name === "String") found.strings.push(query.slice(from, to));
    },
  });
  return found;
};
