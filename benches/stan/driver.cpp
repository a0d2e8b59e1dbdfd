// Times the gradient of one Stan model, which the compiler includes before this file, as Stan's samplers call it.
//
// Usage: driver DATA.json SECONDS < POINT. It prints the median seconds of a call, and then the gradient.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stan/io/json/json_data.hpp>
#include <stan/model/gradient.hpp>

int main(int, char** words) {
  std::ifstream file(words[1]);
  stan::json::json_data data(file);
  stan_model model(data);
  std::vector<double> numbers(std::istream_iterator<double>(std::cin), {});
  Eigen::VectorXd point = Eigen::VectorXd::Map(numbers.data(), numbers.size()), gradient;

  auto time = [&](int calls) {
    double value;
    auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; call++) stan::model::gradient(model, point, value, gradient);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  int calls = 1;
  while (time(calls) < 0.002) calls *= 2;
  std::vector<double> batches;
  for (double spent = 0; spent < std::stod(words[2]); spent += batches.back()) batches.push_back(time(calls));
  std::sort(batches.begin(), batches.end());

  std::cout.precision(17);
  std::cout << batches[batches.size() / 2] / calls << '\n' << gradient << '\n';
}
