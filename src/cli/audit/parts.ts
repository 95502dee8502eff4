/** Parts as text for people. */
import type { Part } from "../../domain/protocol/index.ts"

export const words = (...all: ReadonlyArray<string | false | undefined>) => all.filter(Boolean).join(" ")

export const attachment = ({ data, url, raw = "", filename, mediaType }: Part) =>
  data === undefined
    ? `[${words("file", filename, mediaType, url ?? `${Buffer.byteLength(raw, "base64")} bytes`)}]`
    : JSON.stringify(data)

export const contentOf = (parts: ReadonlyArray<Part>) =>
  parts.map((part) => part.text ?? attachment(part)).join("")
