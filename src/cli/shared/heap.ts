import { setFlagsFromString } from "node:v8"
export const keepHeapSmall = () => setFlagsFromString("--no-allocation-site-pretenuring --semi-space-growth-factor=1 --min-semi-space-size=8")
