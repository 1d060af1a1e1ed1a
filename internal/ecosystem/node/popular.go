package node

const popular = `
@angular/core @babel/core @babel/preset-env @babel/runtime @eslint/js @nestjs/core @playwright/test @solana/web3.js
@testing-library/react @types/node @types/react @typescript-eslint/eslint-plugin @typescript-eslint/parser acorn ajv angular
ansi-regex ansi-styles async autoprefixer aws-sdk axios babel-core babel-loader bcrypt bcryptjs bluebird body-parser bootstrap
browserify browserslist camel-case camelcase chai chalk chart.js cheerio chokidar classnames clsx coffee-script coffeescript color
colord colors commander concurrently cookie cookie-parser cookies core-js cors cross-env cross-fetch cross-spawn crypto-js cypress
date-fns dayjs debug discord.js dotenv dotenv-cli electron enquirer esbuild eslint eslint-config-prettier eslint-plugin-import
eslint-plugin-prettier eslint-plugin-react ethers event-stream execa express fast-glob fastify firebase form-data formdata-node
fs-extra gatsby glob globby graphql grunt gulp handlebars helmet husky iconv-lite immer immutable inquirer ioredis is-even
is-number is-odd jasmine jest joi jquery js-yaml jsdom jsonwebtoken karma kleur knex koa left-pad lerna less lint-staged lodash
lodash-es markdown-it marked micromatch mime mime-types minimatch minimist mkdirp mocha moment mongodb mongoose morgan mssql
multer mysql mysql2 nanoid next node-fetch node-gyp node-sass nodemailer nodemon nuxt openai oxlint parcel passport picocolors
picomatch pino playwright postcss preact prettier prisma prompt prompts prop-types puppeteer qs ramda react react-dom react-native
react-redux react-router react-router-dom react-scripts readable-stream redis redux redux-thunk request requests rimraf rollup
rxjs sass semver sequelize serve sharp shelljs sinon socket.io socket.io-client source-map source-map-js sqlite sqlite3 strip-ansi
stripe styled-components superagent supertest supports-color svelte tailwindcss terser three through through2 ts-jest ts-node
tslib tslint tsup tsx turbo twilio typeorm typescript ua-parser-js uglify-js underscore undici uuid validator vite vitest vue
vue-router vuex web3 webpack webpack-cli winston ws yaml yargs yoctocolors zod
`
