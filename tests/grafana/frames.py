"""The frames that Grafana's data source plugins make of their servers' replies.

The plugins are not published as libraries, so their columns are restated here.
"""

import math

_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}


def frame(rows, columns, **more):
    """`columns` maps names to types, where None is the type of the first value."""
    fields = []
    for name, kind in columns.items():
        values = [row.get(name) for row in rows]
        kind = kind or (_TYPES.get(type(values[0]), "other") if rows else "string")
        values = ["NaN" if type(v) is float and math.isnan(v) else v for v in values]
        fields.append({"name": name, "type": kind, "values": values})
    return {"fields": fields, **more}


def prometheus_table(ref, result):
    labels = sorted({label for each in result for label in each["metric"]})
    value = f"Value #{ref}"
    rows = [
        dict.fromkeys(labels, "")
        | each["metric"]
        | {"Time": each["value"][0] * 1000, value: float(each["value"][1])}
        for each in result
    ]
    columns = {"Time": "time", **dict.fromkeys(labels, "string"), value: "number"}
    return frame(rows, columns, refId=ref)


def jaeger_search(traces):
    rows = []
    for trace in traces:
        root = min(trace["spans"], key=lambda span: span["startTime"])
        service = trace["processes"][root["processID"]]["serviceName"]
        name = f"{service}: {root['operationName']}"
        rows.append(root | {"traceName": name, "startTime": root["startTime"] / 1000})
    columns = {"traceID": None, "traceName": None, "startTime": "time", "duration": "number"}
    return frame(rows, columns, name="traces")


def jaeger_trace(ref, trace):
    rows = []
    for span in trace["spans"]:
        parents = [each["spanID"] for each in span["references"] if each["refType"] == "CHILD_OF"]
        rows.append(
            span
            | {
                "parentSpanID": next(iter(parents), None),
                "serviceName": trace["processes"][span["processID"]]["serviceName"],
                "startTime": span["startTime"] / 1000,
                "duration": span["duration"] / 1000,
            }
        )
    return _with_graph(rows, name=ref, refId=ref)


def tempo_trace(ref, rows):
    return _with_graph(rows, "statusCode", "statusMessage", name="Trace", refId=ref)


def _with_graph(rows, *extra, **identity):
    """A trace, then the stock nodes and edges that the setting nodeGraph.enabled adds."""
    ids = {row["spanID"] for row in rows}
    nodes = [{"id": row["spanID"], "title": row["serviceName"]} for row in rows]
    edges = [
        {"id": f"{parent}--{row['spanID']}", "source": parent, "target": row["spanID"]}
        for row in rows
        if (parent := row["parentSpanID"]) in ids
    ]
    texts = dict.fromkeys(("traceID", "spanID", "parentSpanID", "operationName"), "string")
    others = dict.fromkeys(("serviceName", *extra, "startTime", "duration", "tags"))
    hint = {"meta": {"preferredVisualisationType": "nodeGraph"}}
    return [
        frame(rows, texts | others, **identity),
        frame(nodes, dict.fromkeys(("id", "title")), **hint),
        frame(edges, dict.fromkeys(("id", "target", "source")), **hint),
    ]


def tempo_traces(rows):
    columns = dict.fromkeys(("traceID", "traceService", "traceName", "traceDuration"))
    return frame(rows, columns | {"startTime": "time"}, name="Traces")
