import { randomUUID } from "node:crypto"

let latest = { millis: -1, prefix: "" }

/** A UUIDv7. Ids that rise with time keep a store's inserts at the end of its indexes. */
export const timeOrderedId = (millis: number) => {
  if (latest.millis !== millis) {
    const time = Math.floor(millis).toString(16).padStart(12, "0")
    latest = { millis, prefix: `${time.slice(0, 8)}-${time.slice(8)}-7` }
  }
  return latest.prefix + randomUUID().slice(15)
}
