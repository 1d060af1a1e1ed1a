package gomod

const popular = `
github.com/aws/aws-sdk-go github.com/boltdb/bolt github.com/burntsushi/toml github.com/davecgh/go-spew
github.com/ethereum/go-ethereum github.com/fatih/color github.com/fsnotify/fsnotify github.com/gin-gonic/gin
github.com/go-sql-driver/mysql github.com/golang/protobuf github.com/google/go-cmp github.com/google/uuid github.com/gorilla/mux
github.com/gorilla/websocket github.com/joho/godotenv github.com/klauspost/compress github.com/lib/pq github.com/mattn/go-isatty
github.com/mattn/go-sqlite3 github.com/pkg/errors github.com/prometheus/client_golang github.com/rs/zerolog
github.com/shopspring/decimal github.com/sirupsen/logrus github.com/spf13/cobra github.com/spf13/pflag github.com/spf13/viper
github.com/stretchr/testify github.com/urfave/cli go.uber.org/zap google.golang.org/grpc google.golang.org/protobuf gorm.io/gorm
`
