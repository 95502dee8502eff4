export { mirror as default } from "./support.ts"
