import { setFlagsFromString } from "node:v8"

/**
 * Nothing of a batch outlives it, but V8 takes a batch in hand for a sign of long-lived data and grows its heap to
 * several times what a walk needs. This pins the young generation, of threads started later too.
 */
export const keepHeapSmall = () =>
  setFlagsFromString("--no-allocation-site-pretenuring --semi-space-growth-factor=1 --min-semi-space-size=8")
