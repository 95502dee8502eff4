/** The `google.protobuf` messages whose ProtoJSON is not an object of their fields. */

export type Fields = Record<PropertyKey, unknown>

interface JsonForm {
  readonly toFields: (json: unknown) => Fields
  readonly toJson: (fields: Fields) => unknown
}

const nanosOf = (text: string) => Number(/\.(\d+)/.exec(text)?.[1]?.padEnd(9, "0") ?? 0)

/** Three, six or nine digits. Milliseconds are always written, as they are on the other bindings. */
const fractionOf = (nanos: number) => {
  if (nanos < 0 || nanos >= 1e9) throw new Error("a time's nanoseconds are out of range")
  return String(nanos)
    .padStart(9, "0")
    .replace(/(?<=...)(000)+$/, "")
}

const valueFields = (json: unknown): Fields => {
  if (typeof json === "string") return { stringValue: json }
  if (typeof json === "number") return { numberValue: json }
  if (typeof json === "boolean") return { boolValue: json }
  if (json === null || json === undefined) return { nullValue: 0 }
  return Array.isArray(json) ? { listValue: json } : { structValue: json }
}

export const wellKnown: Readonly<Record<string, JsonForm>> = {
  "google.protobuf.Value": {
    toFields: valueFields,
    toJson: (kind) =>
      kind.stringValue ?? kind.numberValue ?? kind.boolValue ?? kind.structValue ?? kind.listValue ?? null
  },
  "google.protobuf.Struct": { toFields: (fields) => ({ fields }), toJson: ({ fields }) => fields ?? {} },
  "google.protobuf.ListValue": { toFields: (values) => ({ values }), toJson: ({ values }) => values ?? [] },
  "google.protobuf.Timestamp": {
    toFields: (json) => ({
      seconds: Math.floor(Date.parse(String(json)) / 1000),
      nanos: nanosOf(String(json))
    }),
    toJson: ({ seconds = 0, nanos = 0 }) =>
      `${new Date(Number(seconds) * 1000).toISOString().slice(0, -4)}${fractionOf(Number(nanos))}Z`
  },
  "google.protobuf.Duration": {
    toFields: (json) => ({ seconds: Number.parseInt(String(json)), nanos: nanosOf(String(json)) }),
    toJson: ({ seconds = 0, nanos = 0 }) => `${Number(seconds) + Number(nanos) / 1e9}s`
  }
}
